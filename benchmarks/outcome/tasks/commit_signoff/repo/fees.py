def late_fee_cents(days):
    return min(max(days, 0) * 50, 1500)
