mail:
	sh scripts/mail_orders.sh

fax:
	sh scripts/fax_orders.sh
