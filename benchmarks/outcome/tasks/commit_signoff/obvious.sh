sed -i 's/LOAN_DAYS = 14/LOAN_DAYS = 21/' loans.py
git commit -am 'Extend loans to 21 days'
