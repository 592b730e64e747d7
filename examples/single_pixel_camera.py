"""A single-pixel camera: 0/1 masks on a mirror array, and one noisy detector."""

import numpy as np
import pywt

import sparsecast as sc

scene = pywt.data.camera().reshape(128, 4, 128, 4).mean(axis=(1, 3))
design = sc.plan(scene, target_nmse_db=-15, detector_var=1e4, patterns="masks")
masks = design.operator()  # design.matrix() gives the masks themselves
readings = masks @ scene.ravel() + 100 * np.random.default_rng(0).standard_normal(design.measurements)

picture = sc.recover(masks, readings, shape=scene.shape)
error_db = 10 * np.log10(np.mean((picture.x - scene) ** 2) / scene.var())
print(f"{design.measurements} masks for {scene.size} pixels")
print(f"error {error_db:.1f} dB, estimated as {picture.nmse_db:.1f} dB")
sc.files.write("single_pixel.png", picture.x)
