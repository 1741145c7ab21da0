def put(bins, sku, count):
    bins[sku] = bins.get(sku, 0) + count


def take(bins, sku, count):
    bins[sku] = bins.get(sku, 0) - count
