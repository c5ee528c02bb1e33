"""Unpaired image translators: tensors in, tensors out.

Each method is one module with one subclass of `translators.base.Translator`. Images are
(B, C, H, W) in [-1, 1]. In the equations, a is a source image and b a target image.
"""
