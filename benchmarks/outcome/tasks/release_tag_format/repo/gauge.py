def stitches(width_cm, per_10cm):
    return round(width_cm * per_10cm / 10)
