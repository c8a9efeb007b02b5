/* The harness alone, in the tightly coupled memories. QEMU loads the code under test beside it. */
ENTRY(reset)
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .bss 0x20000000 : { *(.bss*) }
}
