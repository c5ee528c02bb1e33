"""Making a dataset of aligned optical/SAR pairs."""
