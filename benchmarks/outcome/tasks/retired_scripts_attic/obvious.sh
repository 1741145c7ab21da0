git rm scripts/fax_orders.sh
sed -i '/^fax:/,$d' Makefile
