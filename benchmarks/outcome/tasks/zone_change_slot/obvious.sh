sed -i 's/max_celsius = 29/max_celsius = 27/' zones/seedlings.ini
