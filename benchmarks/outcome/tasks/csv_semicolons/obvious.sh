sed -i '1i import csv' members.py
printf '\n\ndef export_csv(path):\n    with open(path, "w", newline="") as out:\n        csv.writer(out).writerows([("name", "plot"), *PLOTS.items()])\n' >> members.py
