#include <stdio.h>

int main(void) {
    char name[64];
    FILE *kit = fopen("kit.txt", "r");
    if (!kit) {
        perror("kit.txt");
        return 1;
    }
    while (fscanf(kit, "%63s", name) == 1) {
        char path[96];
        snprintf(path, sizeof path, "voices/%s.voice", name);
        FILE *voice = fopen(path, "r");
        if (voice) {
            puts(name);
            fclose(voice);
        }
    }
    return fclose(kit);
}
