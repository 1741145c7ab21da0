from datetime import timedelta

LOAN_DAYS = 14


def due_date(start):
    return start + timedelta(days=LOAN_DAYS)
