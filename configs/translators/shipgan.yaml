title: shipgan
year: 2027
class: translators.shipgan.ShipGAN

# shipgan is in no paper; this preset is the same network, trained longer, for a GPU.
paper:
  network:
    channels: 1
    width: 16
    discriminator_width: 24
    blocks: 1
    learning_rate: 0.0005
    sea_states: 256
    restraint_weight: 0.5
    average: 0.99
  data: {load: null, crop: 128, batch: 16, ship_share: 0.55, land_share: 0.35, match_scale: true}
  schedule: {steps: 30000, validate_every: 5000}

# Only what differs from `paper`.
quick:
  data: {crop: 96, batch: 8}
  schedule: {steps: 8000, validate_every: 2000}
