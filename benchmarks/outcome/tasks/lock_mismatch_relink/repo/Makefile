.PHONY: build
build:
	./pkg verify
	cat pages/*.txt > var/site.txt
