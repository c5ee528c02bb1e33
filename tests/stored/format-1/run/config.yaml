format: 1
model: cyclegan
direction: o2s
directions:
- o2s
- s2o
preset: quick
seed: 0
steps: 2
minutes: null
schedule_steps: 1200
settings:
  network:
    channels: 3
    width: 2
    discriminator_width: 2
    blocks: 1
    learning_rate: 0.0002
    weight_decay: 0.0
    cycle_weight: 10.0
    identity_weight: 5.0
    pool: 1
  data:
    size: 64
    load: null
    crop: 32
    batch: 1
    jitter_until: 1.0
    ship_share: 0.7
    land_share: 0.0
    match_scale: false
    pixel_sizes: null
    box_margin: null
    sar_labels: true
  schedule:
    epochs: 200
    steps: 6000
    validate_every: 3
    bfloat16: false
inputs: {}
classes: []
origins:
- name: drawn scenes
  modality: optical
  images: 5
  licence: made by osship; free to use
- name: drawn scenes
  modality: sar
  images: 5
  licence: made by osship; free to use
ships:
  lengths:
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  - 56.0
  margin: 3.0
  from_labels: false
drawn: true
imported_from: null
stretch: 8-bit values are kept, also when saved in a wider type; others are stretched
  linearly between the 0.1 and 99.9 percentiles of each image's valid pixels
versions:
  osship: 0.1.0
  torch: 2.14.1
  pytorch-lightning: 2.6.6
  numpy: 2.4.6
  pillow: 13.1.0
