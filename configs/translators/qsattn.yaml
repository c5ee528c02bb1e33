title: QS-Attn
year: 2022
class: translators.qsattn.QSAttn

paper:
  network:
    channels: 3
    width: 64
    discriminator_width: 64
    blocks: 9
    learning_rate: 0.0002
    nce_weight: 1.0
    temperature: 0.07
    patches: 256
    head_width: 256
  data: {load: 640, crop: 512, batch: 1, jitter_until: 0.5}
  schedule: {epochs: 400, validate_every: 5000}

# Only what differs from `paper`.
quick:
  network: {width: 16, discriminator_width: 16, blocks: 4, head_width: 64}
  data: {load: null, crop: 128, ship_share: 0.7}
  schedule: {steps: 5000, validate_every: 250}
