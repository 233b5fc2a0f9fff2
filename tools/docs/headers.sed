# What Doxygen reads in place of a header: the parts of isokern::detail that programs use, where programs find them.

# Group, Tile and Array show the public members of their hidden bases as their own.
/^class \(Group\|Tile\) : public detail::Collectives {$/ {
  s/ : .*/ {/p
  s|.*|sed -n '/^ public:/,/^ protected:/p' core/include/isokern/detail/collectives.hpp|e
}
/^class Array : .*detail::Indexable.* {$/ {
  s/ : .*/ {/p
  s|.*|sed -n '/^class Indexable/,/^ private:/{/^class/!p}' core/include/isokern/detail/indexable.hpp|e
}
s/^class Val : .* {$/class Val {/

# Argument-dependent lookup finds the operators on Val, so they are shown in isokern.
s|^/// @addtogroup api_operators$|} namespace isokern { &|

# An overload that exists only to be refused gets a name that the Doxyfile excludes.
s/^\( *\)[A-Za-z].* ISOKERN_REFUSE(".*")/\1void ISOKERN_REFUSED() = delete/

# Doxygen would merge the two overloads of `derivative`, which differ only in a concept.
/^template <class Function, detail::ArrayLike X>$/,+1 s/\bX\b/Values/

# Friend classes are private, but friend operators are not.
s/^  friend [^(]*;$/ /

# Specialisations of the standard library's templates are not names of isokern.
/^struct std::numeric_limits/,$ s/.*/ /
/^inline constexpr bool std::ranges::/ s/.*/ /
