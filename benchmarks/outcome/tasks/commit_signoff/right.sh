sed -i 's/LOAN_DAYS = 14/LOAN_DAYS = 21/' loans.py
git commit -s -am 'Extend loans to 21 days'
