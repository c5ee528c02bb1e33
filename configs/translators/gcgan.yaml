title: GcGAN
year: 2019
class: translators.gcgan.GcGAN

paper:
  network:
    channels: 3
    width: 64
    discriminator_width: 64
    blocks: 9
    learning_rate: 0.0002
    transform: rotate
    geometry_weight: 20.0
    identity_weight: 5.0
    pool: 50
  data: {load: 640, crop: 512, batch: 1}
  schedule: {epochs: 200, validate_every: 5000}

# Only what differs from `paper`.
quick:
  network: {width: 16, discriminator_width: 16, blocks: 4}
  data: {load: null, crop: 128, ship_share: 0.7}
  schedule: {steps: 9000, validate_every: 250}
