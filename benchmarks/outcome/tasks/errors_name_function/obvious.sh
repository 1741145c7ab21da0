sed -i '/^def take/a\    if count > bins.get(sku, 0):\n        raise ValueError("not enough stock")' stock.py
