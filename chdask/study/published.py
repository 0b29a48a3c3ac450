"""The figures that the paper prints, to stand beside ours."""

TABLE_III = {
    "unet": ("U-Net (EUV)", (0.29, 0.31, 0.34, 0.36, 0.39)),
    "henney_harvey": ("Henney-Harvey", (0.12, 0.17, 0.22, 0.27, 0.39)),
    "henney_harvey+level_set": ("Henney-Harvey + level set", (0.07, 0.12, 0.18, 0.25, 0.30)),
    "fcn": ("FCN (EUV)", (0.09, 0.13, 0.15, 0.19, 0.25)),
    "fcn_magnetic": ("FCN (EUV + field)", (0.10, 0.13, 0.15, 0.20, 0.26)),
    "fcn+level_set": ("FCN (EUV) + level set", (0.06, 0.09, 0.11, 0.13, 0.17)),
    "segnet": ("SegNet (EUV)", (0.14, 0.17, 0.19, 0.24, 0.30)),
    "segnet_magnetic": ("SegNet (EUV + field)", (0.17, 0.23, 0.36, 0.44, 0.58)),
    "segnet+level_set": ("SegNet (EUV) + level set", (0.11, 0.13, 0.14, 0.16, 0.21)),
    "paper": ("The paper's full method", (0.06, 0.08, 0.09, 0.10, 0.13)),
}
"""Each row's title, and the minimum, quartiles and maximum of d by pixel."""

TABLE_IV = {"accuracy": 0.928, "confusion": [[1958, 0, 22], [0, 868, 3], [416, 360, 7522]]}
"""Rows are the experts' new, missing and matched holes, on all dates."""

TABLE_V = {"accuracy": 0.955, "confusion": [[76, 3], [5, 97]]}
"""Rows are the experts' bad and good maps."""
