def price(hours):
    return hours * 15
