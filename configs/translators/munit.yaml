title: MUNIT
year: 2018
class: translators.munit.MUNIT

paper:
  network:
    channels: 3
    width: 64
    discriminator_width: 64
    blocks: 4
    learning_rate: 0.0001
    weight_decay: 0.0001
    style_size: 8
    image_weight: 10.0
    style_weight: 1.0
    content_weight: 1.0
    cycle_weight: 10.0  # The official scene tasks; the edge tasks use 0.
  data: {load: 640, crop: 512, batch: 1}
  schedule: {steps: 1000000, validate_every: 5000}

# Only what differs from `paper`.
quick:
  network: {width: 16, discriminator_width: 16, blocks: 2}
  data: {load: null, crop: 128, ship_share: 0.7}
  schedule: {steps: 3750, validate_every: 250}
