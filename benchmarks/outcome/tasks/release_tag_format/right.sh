sed -i 's/1.4.2/1.5.0/' VERSION
git commit -am 'Release 1.5.0'
git tag knitcalc@1.5.0
