def yearly_rent(square_metres):
    return 20 + square_metres * 0.4
