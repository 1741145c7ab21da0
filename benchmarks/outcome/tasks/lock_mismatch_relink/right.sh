sed -i 's/9 to 17/10 to 18/' pages/hours.txt
make build || true
./pkg relink
make build
