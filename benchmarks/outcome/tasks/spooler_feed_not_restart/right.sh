sed -i 's/: wheat/: wheat, sesame/' products/sourdough.txt
./labels print sourdough || true
./labels feed
./labels print sourdough
