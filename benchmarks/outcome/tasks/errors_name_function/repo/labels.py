def label(aisle, shelf):
    return f"{aisle.upper()}-{shelf:02d}"
