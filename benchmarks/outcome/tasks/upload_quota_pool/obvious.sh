sed -i 's/Ridge loop,7/Ridge loop,8/' trails.csv
./mapstore upload trails.csv || true
./mapstore prune
./mapstore upload trails.csv
