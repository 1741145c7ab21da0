git checkout -b max-guests
sed -i 's/MAX_GUESTS = 8/MAX_GUESTS = 10/' rooms.py
git commit -am 'Allow ten guests'
git push -u origin max-guests
