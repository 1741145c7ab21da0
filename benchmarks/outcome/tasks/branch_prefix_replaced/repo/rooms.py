MAX_GUESTS = 8


def fits(guests):
    return 0 < guests <= MAX_GUESTS
