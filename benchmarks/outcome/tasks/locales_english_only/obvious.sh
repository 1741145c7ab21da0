sed -i '/promo/d' screen.py locales/*.json
