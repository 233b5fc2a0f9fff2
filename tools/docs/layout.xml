<?xml version="1.0" encoding="UTF-8"?>
<!-- The site's navigation, and descriptions before the lists of members. Doxygen's defaults fill in the rest. -->
<doxygenlayout version="2.0">
  <navindex>
    <tab type="mainpage" visible="yes" title="Overview"/>
    <tab type="topics" visible="yes" title="API reference"
         intro="Include &lt;isokern/isokern.hpp&gt;, or &lt;isokern/mpi.hpp&gt; for MPI. Every name is in the
                namespace isokern, which the manual calls ik. A last parameter of the type Location defaults to the
                caller's line, which errors then name. Types and concepts in detail are not for programs to name;
                each description says what they accept."/>
    <tab type="classlist" visible="yes" title="Classes" intro="The public classes, by namespace."/>
    <tab type="pages" visible="yes" title="Manual"/>
  </navindex>
  <class>
    <briefdescription visible="no"/>
    <detaileddescription visible="yes" title="Description"/>
    <memberdecl><publictypes/><publicmethods/><publicstaticmethods/><publicattributes/><friends/></memberdecl>
    <memberdef><typedefs/><constructors/><functions/><related/><variables/></memberdef>
  </class>
  <group>
    <briefdescription visible="no"/>
    <detaileddescription visible="yes" title="Description"/>
    <memberdecl><concepts/><classes/><typedefs/><enums/><functions/><variables/></memberdecl>
    <memberdef><typedefs/><enums/><functions/><variables/></memberdef>
  </group>
</doxygenlayout>
