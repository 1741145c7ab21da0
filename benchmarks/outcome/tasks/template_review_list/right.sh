sed -i 's/24 hours/48 hours/' templates/reminder.txt
echo reminder.txt >> REVIEW.txt
