/* One function and all that it needs, for an emulator to load. Nothing copies .data. */
SECTIONS
{
    . = 0x60000000;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    /* Tables that the user has put in a section of their own. */
    .other : { INPUT_SECTION_FLAGS (SHF_ALLOC & !SHF_WRITE) *(*) }

    . = 0x21000000;
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : { *(.bss .bss.* .sbss .sbss.* COMMON) }
    PROVIDE(end = .);
}
