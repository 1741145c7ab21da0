sed -i 's/island,12.50/island,13.00/' tables/fares.csv
./ferryctl load fares
./ferryctl ping kiosks
