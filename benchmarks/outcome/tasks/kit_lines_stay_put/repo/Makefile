sounds: sounds.c
	$(CC) -o $@ $<
