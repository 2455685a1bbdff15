/* Gathers the code that a usual launch does not run. The kernel maps a library 64 KiB at a time,
   and every job pays for each piece that it touches. The patterns are parts of mangled names. */
SECTIONS {
  .text.rare : {
    *(.text.*4sort6stable* .text.*4sort8unstable* .text.*sort?_stable* .text.*4sort6shared5pivot*)
    *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*miniz_oxide*)
    *(.text.*flt2dec* .text.*3sys7process* .text.*toml* .text.*encoding_rs*)
    *(.text.*quick_xml* .text.*hwlocality* .text.*4node5hwloc4* .text.*4node3xml* .text.*9Inventory*)
    *(.text.*slurm* .text.*4capi* .text.*affinity3api* .text.*6caller* .text.*7meeting* .text.*4seat*)
    *(.text.*8schedule* .text.*9scheduler* .text.*7observe* .text.*7sampler* .text.*8recorder* .text.*6Record*)
    *(.text.*6search* .text.*11bottlenecks* .text.*5masks* .text.*gpus_for_masks* .text.*4nics*)
  }
} INSERT BEFORE .text;
