title: CycleGAN
year: 2017
class: translators.cyclegan.CycleGAN

paper:
  network:
    channels: 3
    width: 64
    discriminator_width: 64
    blocks: 9
    learning_rate: 0.0002
    cycle_weight: 10.0
    identity_weight: 5.0
    pool: 50
  data: {load: 640, crop: 512, batch: 1}
  schedule: {epochs: 200, validate_every: 5000}

# Only what differs from `paper`.
quick:
  network: {width: 16, discriminator_width: 16, blocks: 4}
  data: {load: null, crop: 128, ship_share: 0.7}
  schedule: {steps: 6000, validate_every: 250}
