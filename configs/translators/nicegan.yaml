title: NICE-GAN
year: 2020
class: translators.nicegan.NICEGAN

paper:
  network:
    channels: 3
    width: 64
    discriminator_width: 64
    blocks: 6
    learning_rate: 0.0001
    weight_decay: 0.0001
    cycle_weight: 10.0
    reconstruction_weight: 10.0
  data: {load: 640, crop: 512, batch: 1}
  schedule: {steps: 300000, validate_every: 5000}

# Only what differs from `paper`.
quick:
  network: {width: 16, discriminator_width: 8, blocks: 3}
  data: {load: null, crop: 128, ship_share: 0.7}
  schedule: {steps: 4250, validate_every: 250}
