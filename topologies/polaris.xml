<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
 <object type="Machine" os_index="0" cpuset="0xffffffff,0xffffffff" complete_cpuset="0xffffffff,0xffffffff" nodeset="0x0000000f" complete_nodeset="0x0000000f" gp_index="1">
  <info name="HostName" value="polaris-model"/>
  <info name="Description" value="A generated model, not a recording. Its UUIDs are made up."/>
  <object type="Package" os_index="0" cpuset="0xffffffff,0xffffffff" complete_cpuset="0xffffffff,0xffffffff" nodeset="0x0000000f" complete_nodeset="0x0000000f" gp_index="2">
   <object type="Group" os_index="0" cpuset="0x000000ff,0x000000ff" complete_cpuset="0x000000ff,0x000000ff" nodeset="0x00000001" complete_nodeset="0x00000001" kind="1001" subkind="0" gp_index="3">
    <object type="NUMANode" os_index="0" cpuset="0x000000ff,0x000000ff" complete_cpuset="0x000000ff,0x000000ff" nodeset="0x00000001" complete_nodeset="0x00000001" local_memory="137438953472" gp_index="4"/>
    <object type="L3Cache" os_index="0" cpuset="0x0000000f,0x0000000f" complete_cpuset="0x0000000f,0x0000000f" nodeset="0x00000001" complete_nodeset="0x00000001" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="5">
     <object type="Core" os_index="0" cpuset="0x00000001,0x00000001" complete_cpuset="0x00000001,0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="6">
      <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="7"/>
      <object type="PU" os_index="32" cpuset="0x00000001,0x0" complete_cpuset="0x00000001,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="8"/>
     </object>
     <object type="Core" os_index="1" cpuset="0x00000002,0x00000002" complete_cpuset="0x00000002,0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="9">
      <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="10"/>
      <object type="PU" os_index="33" cpuset="0x00000002,0x0" complete_cpuset="0x00000002,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="11"/>
     </object>
     <object type="Core" os_index="2" cpuset="0x00000004,0x00000004" complete_cpuset="0x00000004,0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="12">
      <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="13"/>
      <object type="PU" os_index="34" cpuset="0x00000004,0x0" complete_cpuset="0x00000004,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="14"/>
     </object>
     <object type="Core" os_index="3" cpuset="0x00000008,0x00000008" complete_cpuset="0x00000008,0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="15">
      <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="16"/>
      <object type="PU" os_index="35" cpuset="0x00000008,0x0" complete_cpuset="0x00000008,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="17"/>
     </object>
    </object>
    <object type="L3Cache" os_index="1" cpuset="0x000000f0,0x000000f0" complete_cpuset="0x000000f0,0x000000f0" nodeset="0x00000001" complete_nodeset="0x00000001" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="18">
     <object type="Core" os_index="4" cpuset="0x00000010,0x00000010" complete_cpuset="0x00000010,0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="19">
      <object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="20"/>
      <object type="PU" os_index="36" cpuset="0x00000010,0x0" complete_cpuset="0x00000010,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="21"/>
     </object>
     <object type="Core" os_index="5" cpuset="0x00000020,0x00000020" complete_cpuset="0x00000020,0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="22">
      <object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="23"/>
      <object type="PU" os_index="37" cpuset="0x00000020,0x0" complete_cpuset="0x00000020,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="24"/>
     </object>
     <object type="Core" os_index="6" cpuset="0x00000040,0x00000040" complete_cpuset="0x00000040,0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="25">
      <object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="26"/>
      <object type="PU" os_index="38" cpuset="0x00000040,0x0" complete_cpuset="0x00000040,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="27"/>
     </object>
     <object type="Core" os_index="7" cpuset="0x00000080,0x00000080" complete_cpuset="0x00000080,0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="28">
      <object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="29"/>
      <object type="PU" os_index="39" cpuset="0x00000080,0x0" complete_cpuset="0x00000080,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="30"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[c8-c8]" gp_index="31">
     <object type="PCIDev" pci_busid="0000:c8:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="31.507692" gp_index="32">
      <object type="OSDev" name="mlx5_0" osdev_type="3" gp_index="33"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[c7-c7]" gp_index="34">
     <object type="PCIDev" pci_busid="0000:c7:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="31.507692" gp_index="35">
      <object type="OSDev" name="cuda3" subtype="CUDA" osdev_type="1" gp_index="36">
       <info name="Backend" value="CUDA"/>
      </object>
      <object type="OSDev" name="nvml3" subtype="NVML" osdev_type="1" gp_index="37">
       <info name="Backend" value="NVML"/>
       <info name="NVIDIAUUID" value="GPU-0de10000-0000-0000-0000-000000000003"/>
      </object>
     </object>
    </object>
   </object>
   <object type="Group" os_index="1" cpuset="0x0000ff00,0x0000ff00" complete_cpuset="0x0000ff00,0x0000ff00" nodeset="0x00000002" complete_nodeset="0x00000002" kind="1001" subkind="0" gp_index="38">
    <object type="NUMANode" os_index="1" cpuset="0x0000ff00,0x0000ff00" complete_cpuset="0x0000ff00,0x0000ff00" nodeset="0x00000002" complete_nodeset="0x00000002" local_memory="137438953472" gp_index="39"/>
    <object type="L3Cache" os_index="2" cpuset="0x00000f00,0x00000f00" complete_cpuset="0x00000f00,0x00000f00" nodeset="0x00000002" complete_nodeset="0x00000002" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="40">
     <object type="Core" os_index="8" cpuset="0x00000100,0x00000100" complete_cpuset="0x00000100,0x00000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="41">
      <object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="42"/>
      <object type="PU" os_index="40" cpuset="0x00000100,0x0" complete_cpuset="0x00000100,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="43"/>
     </object>
     <object type="Core" os_index="9" cpuset="0x00000200,0x00000200" complete_cpuset="0x00000200,0x00000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="44">
      <object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="45"/>
      <object type="PU" os_index="41" cpuset="0x00000200,0x0" complete_cpuset="0x00000200,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="46"/>
     </object>
     <object type="Core" os_index="10" cpuset="0x00000400,0x00000400" complete_cpuset="0x00000400,0x00000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="47">
      <object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="48"/>
      <object type="PU" os_index="42" cpuset="0x00000400,0x0" complete_cpuset="0x00000400,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="49"/>
     </object>
     <object type="Core" os_index="11" cpuset="0x00000800,0x00000800" complete_cpuset="0x00000800,0x00000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="50">
      <object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="51"/>
      <object type="PU" os_index="43" cpuset="0x00000800,0x0" complete_cpuset="0x00000800,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="52"/>
     </object>
    </object>
    <object type="L3Cache" os_index="3" cpuset="0x0000f000,0x0000f000" complete_cpuset="0x0000f000,0x0000f000" nodeset="0x00000002" complete_nodeset="0x00000002" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="53">
     <object type="Core" os_index="12" cpuset="0x00001000,0x00001000" complete_cpuset="0x00001000,0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="54">
      <object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="55"/>
      <object type="PU" os_index="44" cpuset="0x00001000,0x0" complete_cpuset="0x00001000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="56"/>
     </object>
     <object type="Core" os_index="13" cpuset="0x00002000,0x00002000" complete_cpuset="0x00002000,0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="57">
      <object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="58"/>
      <object type="PU" os_index="45" cpuset="0x00002000,0x0" complete_cpuset="0x00002000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="59"/>
     </object>
     <object type="Core" os_index="14" cpuset="0x00004000,0x00004000" complete_cpuset="0x00004000,0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="60">
      <object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="61"/>
      <object type="PU" os_index="46" cpuset="0x00004000,0x0" complete_cpuset="0x00004000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="62"/>
     </object>
     <object type="Core" os_index="15" cpuset="0x00008000,0x00008000" complete_cpuset="0x00008000,0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="63">
      <object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="64"/>
      <object type="PU" os_index="47" cpuset="0x00008000,0x0" complete_cpuset="0x00008000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="65"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[85-85]" gp_index="66">
     <object type="PCIDev" pci_busid="0000:85:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="31.507692" gp_index="67">
      <object type="OSDev" name="cuda2" subtype="CUDA" osdev_type="1" gp_index="68">
       <info name="Backend" value="CUDA"/>
      </object>
      <object type="OSDev" name="nvml2" subtype="NVML" osdev_type="1" gp_index="69">
       <info name="Backend" value="NVML"/>
       <info name="NVIDIAUUID" value="GPU-0de10000-0000-0000-0000-000000000002"/>
      </object>
     </object>
    </object>
   </object>
   <object type="Group" os_index="2" cpuset="0x00ff0000,0x00ff0000" complete_cpuset="0x00ff0000,0x00ff0000" nodeset="0x00000004" complete_nodeset="0x00000004" kind="1001" subkind="0" gp_index="70">
    <object type="NUMANode" os_index="2" cpuset="0x00ff0000,0x00ff0000" complete_cpuset="0x00ff0000,0x00ff0000" nodeset="0x00000004" complete_nodeset="0x00000004" local_memory="137438953472" gp_index="71"/>
    <object type="L3Cache" os_index="4" cpuset="0x000f0000,0x000f0000" complete_cpuset="0x000f0000,0x000f0000" nodeset="0x00000004" complete_nodeset="0x00000004" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="72">
     <object type="Core" os_index="16" cpuset="0x00010000,0x00010000" complete_cpuset="0x00010000,0x00010000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="73">
      <object type="PU" os_index="16" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="74"/>
      <object type="PU" os_index="48" cpuset="0x00010000,0x0" complete_cpuset="0x00010000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="75"/>
     </object>
     <object type="Core" os_index="17" cpuset="0x00020000,0x00020000" complete_cpuset="0x00020000,0x00020000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="76">
      <object type="PU" os_index="17" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="77"/>
      <object type="PU" os_index="49" cpuset="0x00020000,0x0" complete_cpuset="0x00020000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="78"/>
     </object>
     <object type="Core" os_index="18" cpuset="0x00040000,0x00040000" complete_cpuset="0x00040000,0x00040000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="79">
      <object type="PU" os_index="18" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="80"/>
      <object type="PU" os_index="50" cpuset="0x00040000,0x0" complete_cpuset="0x00040000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="81"/>
     </object>
     <object type="Core" os_index="19" cpuset="0x00080000,0x00080000" complete_cpuset="0x00080000,0x00080000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="82">
      <object type="PU" os_index="19" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="83"/>
      <object type="PU" os_index="51" cpuset="0x00080000,0x0" complete_cpuset="0x00080000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="84"/>
     </object>
    </object>
    <object type="L3Cache" os_index="5" cpuset="0x00f00000,0x00f00000" complete_cpuset="0x00f00000,0x00f00000" nodeset="0x00000004" complete_nodeset="0x00000004" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="85">
     <object type="Core" os_index="20" cpuset="0x00100000,0x00100000" complete_cpuset="0x00100000,0x00100000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="86">
      <object type="PU" os_index="20" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="87"/>
      <object type="PU" os_index="52" cpuset="0x00100000,0x0" complete_cpuset="0x00100000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="88"/>
     </object>
     <object type="Core" os_index="21" cpuset="0x00200000,0x00200000" complete_cpuset="0x00200000,0x00200000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="89">
      <object type="PU" os_index="21" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="90"/>
      <object type="PU" os_index="53" cpuset="0x00200000,0x0" complete_cpuset="0x00200000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="91"/>
     </object>
     <object type="Core" os_index="22" cpuset="0x00400000,0x00400000" complete_cpuset="0x00400000,0x00400000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="92">
      <object type="PU" os_index="22" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="93"/>
      <object type="PU" os_index="54" cpuset="0x00400000,0x0" complete_cpuset="0x00400000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="94"/>
     </object>
     <object type="Core" os_index="23" cpuset="0x00800000,0x00800000" complete_cpuset="0x00800000,0x00800000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="95">
      <object type="PU" os_index="23" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="96"/>
      <object type="PU" os_index="55" cpuset="0x00800000,0x0" complete_cpuset="0x00800000,0x0" nodeset="0x00000004" complete_nodeset="0x00000004" gp_index="97"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[47-47]" gp_index="98">
     <object type="PCIDev" pci_busid="0000:47:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="31.507692" gp_index="99">
      <object type="OSDev" name="mlx5_1" osdev_type="3" gp_index="100"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[46-46]" gp_index="101">
     <object type="PCIDev" pci_busid="0000:46:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="31.507692" gp_index="102">
      <object type="OSDev" name="cuda1" subtype="CUDA" osdev_type="1" gp_index="103">
       <info name="Backend" value="CUDA"/>
      </object>
      <object type="OSDev" name="nvml1" subtype="NVML" osdev_type="1" gp_index="104">
       <info name="Backend" value="NVML"/>
       <info name="NVIDIAUUID" value="GPU-0de10000-0000-0000-0000-000000000001"/>
      </object>
     </object>
    </object>
   </object>
   <object type="Group" os_index="3" cpuset="0xff000000,0xff000000" complete_cpuset="0xff000000,0xff000000" nodeset="0x00000008" complete_nodeset="0x00000008" kind="1001" subkind="0" gp_index="105">
    <object type="NUMANode" os_index="3" cpuset="0xff000000,0xff000000" complete_cpuset="0xff000000,0xff000000" nodeset="0x00000008" complete_nodeset="0x00000008" local_memory="137438953472" gp_index="106"/>
    <object type="L3Cache" os_index="6" cpuset="0x0f000000,0x0f000000" complete_cpuset="0x0f000000,0x0f000000" nodeset="0x00000008" complete_nodeset="0x00000008" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="107">
     <object type="Core" os_index="24" cpuset="0x01000000,0x01000000" complete_cpuset="0x01000000,0x01000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="108">
      <object type="PU" os_index="24" cpuset="0x01000000" complete_cpuset="0x01000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="109"/>
      <object type="PU" os_index="56" cpuset="0x01000000,0x0" complete_cpuset="0x01000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="110"/>
     </object>
     <object type="Core" os_index="25" cpuset="0x02000000,0x02000000" complete_cpuset="0x02000000,0x02000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="111">
      <object type="PU" os_index="25" cpuset="0x02000000" complete_cpuset="0x02000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="112"/>
      <object type="PU" os_index="57" cpuset="0x02000000,0x0" complete_cpuset="0x02000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="113"/>
     </object>
     <object type="Core" os_index="26" cpuset="0x04000000,0x04000000" complete_cpuset="0x04000000,0x04000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="114">
      <object type="PU" os_index="26" cpuset="0x04000000" complete_cpuset="0x04000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="115"/>
      <object type="PU" os_index="58" cpuset="0x04000000,0x0" complete_cpuset="0x04000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="116"/>
     </object>
     <object type="Core" os_index="27" cpuset="0x08000000,0x08000000" complete_cpuset="0x08000000,0x08000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="117">
      <object type="PU" os_index="27" cpuset="0x08000000" complete_cpuset="0x08000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="118"/>
      <object type="PU" os_index="59" cpuset="0x08000000,0x0" complete_cpuset="0x08000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="119"/>
     </object>
    </object>
    <object type="L3Cache" os_index="7" cpuset="0xf0000000,0xf0000000" complete_cpuset="0xf0000000,0xf0000000" nodeset="0x00000008" complete_nodeset="0x00000008" cache_size="33554432" depth="3" cache_linesize="64" cache_associativity="16" cache_type="0" gp_index="120">
     <object type="Core" os_index="28" cpuset="0x10000000,0x10000000" complete_cpuset="0x10000000,0x10000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="121">
      <object type="PU" os_index="28" cpuset="0x10000000" complete_cpuset="0x10000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="122"/>
      <object type="PU" os_index="60" cpuset="0x10000000,0x0" complete_cpuset="0x10000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="123"/>
     </object>
     <object type="Core" os_index="29" cpuset="0x20000000,0x20000000" complete_cpuset="0x20000000,0x20000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="124">
      <object type="PU" os_index="29" cpuset="0x20000000" complete_cpuset="0x20000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="125"/>
      <object type="PU" os_index="61" cpuset="0x20000000,0x0" complete_cpuset="0x20000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="126"/>
     </object>
     <object type="Core" os_index="30" cpuset="0x40000000,0x40000000" complete_cpuset="0x40000000,0x40000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="127">
      <object type="PU" os_index="30" cpuset="0x40000000" complete_cpuset="0x40000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="128"/>
      <object type="PU" os_index="62" cpuset="0x40000000,0x0" complete_cpuset="0x40000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="129"/>
     </object>
     <object type="Core" os_index="31" cpuset="0x80000000,0x80000000" complete_cpuset="0x80000000,0x80000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="130">
      <object type="PU" os_index="31" cpuset="0x80000000" complete_cpuset="0x80000000" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="131"/>
      <object type="PU" os_index="63" cpuset="0x80000000,0x0" complete_cpuset="0x80000000,0x0" nodeset="0x00000008" complete_nodeset="0x00000008" gp_index="132"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[07-07]" gp_index="133">
     <object type="PCIDev" pci_busid="0000:07:00.0" pci_type="0302 [10de:20b0] [0000:0000] 00" pci_link_speed="31.507692" gp_index="134">
      <object type="OSDev" name="cuda0" subtype="CUDA" osdev_type="1" gp_index="135">
       <info name="Backend" value="CUDA"/>
      </object>
      <object type="OSDev" name="nvml0" subtype="NVML" osdev_type="1" gp_index="136">
       <info name="Backend" value="NVML"/>
       <info name="NVIDIAUUID" value="GPU-0de10000-0000-0000-0000-000000000000"/>
      </object>
     </object>
    </object>
   </object>
  </object>
 </object>
 <distances2 type="NUMANode" nbobjs="4" kind="5" name="NUMALatency" indexing="os">
  <indexes length="8">0 1 2 3 </indexes>
  <u64values length="12">10 12 12 12 </u64values>
  <u64values length="12">12 10 12 12 </u64values>
  <u64values length="12">12 12 10 12 </u64values>
  <u64values length="12">12 12 12 10 </u64values>
 </distances2>
</topology>
