/* Calls a function on each row of the file "rows", and writes the file "records". */
#include <stdint.h>
#include <stdio.h>

int HARNESS_FUNCTION(const void *input, void *output);

int main(void)
{
    static uint32_t input[HARNESS_N_INPUTS], record[2 + HARNESS_N_SLOTS];
    FILE *rows = fopen("rows", "rb");
    FILE *records = fopen("records", "wb");
    int slot;

    if (!rows || !records) {
        perror("harness");
        return 1;
    }
    while (fread(input, sizeof input, 1, rows) == 1) {
        for (slot = 0; slot < HARNESS_N_SLOTS; slot++) {
            record[2 + slot] = HARNESS_UNWRITTEN;
        }
        record[0] = (uint32_t)HARNESS_FUNCTION(input, record + 2);
        fwrite(record, sizeof record, 1, records);
        fflush(records); /* the size of the file tells which row crashed or hung */
    }
    fclose(rows);
    return fclose(records);
}
