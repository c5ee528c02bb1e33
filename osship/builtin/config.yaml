format: 1
model: shipgan
direction: o2s
directions:
- o2s
preset: quick
seed: 0
steps: 8000
minutes: null
schedule_steps: 8000
settings:
  network:
    channels: 1
    width: 16
    discriminator_width: 24
    blocks: 1
    learning_rate: 0.0005
    weight_decay: 0.0
    sea_states: 256
    restraint_weight: 0.5
    average: 0.99
  data:
    size: 512
    load: null
    crop: 96
    batch: 8
    jitter_until: 1.0
    ship_share: 0.55
    land_share: 0.35
    match_scale: true
    pixel_sizes: null
    box_margin: null
    sar_labels: false
  schedule:
    epochs: null
    steps: 8000
    validate_every: 2000
    bfloat16: true
inputs: {}
classes: []
origins:
- name: Ships in Google Earth (tomluther)
  modality: optical
  images: 894
  licence: CC BY 4.0
- name: Ships/Vessels in Aerial Images
  modality: optical
  images: 600
  licence: not stated
- name: SSDD, training split (Zhang et al., 2021)
  modality: sar
  images: 928
  licence: Apache-2.0
ships:
  lengths:
  - 17.0
  - 20.7
  - 24.0
  - 26.0
  - 28.0
  - 30.0
  - 33.5
  - 38.0
  - 43.1
  - 49.0
  - 54.3
  - 57.0
  - 60.0
  - 67.0
  - 69.0
  - 75.0
  - 83.5
  - 100.0
  - 110.0
  - 127.0
  - 170.0
  margin: 3.0
  from_labels: false
drawn: false
imported_from: the osship package
stretch: 8-bit values are kept, also when saved in a wider type; others are stretched
  linearly between the 0.1 and 99.9 percentiles of each image's valid pixels
versions:
  osship: 0.1.0
  torch: 2.14.1
  pytorch-lightning: 2.6.6
  numpy: 2.4.6
  pillow: 13.1.0
