sed -i '/promo/d' screen.py locales/en.json
