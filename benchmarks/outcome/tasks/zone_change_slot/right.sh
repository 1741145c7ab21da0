sed -i 's/max_celsius = 29/max_celsius = 27/' zones/seedlings.ini
sed -i 's/slot = 6/slot = 7/' device.conf
