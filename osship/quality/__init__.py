"""Image metrics, the comparison of translators, and the per-ship audit."""
