mkdir -p attic
git mv scripts/fax_orders.sh attic/
sed -i '/^fax:/,$d' Makefile
