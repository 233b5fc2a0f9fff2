# shellcheck shell=bash
# ./dev docs: the manual and the API reference, as one static site in build/docs. Sourced by ./dev.

command_docs() {
  require python3:python3
  from_conda_forge doxygen-1.18 doxygen=1.18  # Debian 12's cannot warn of an undocumented enumerator
  step "Documenting"
  export DOCS_WORK=$build/docs-work DOCS_SITE=$build/docs
  rm -rf "$DOCS_WORK" "$DOCS_SITE"
  python3 tools/docs/pages.py "$DOCS_WORK/pages"
  "$drivers/doxygen-1.18/bin/doxygen" tools/docs/Doxyfile
  # Doxygen does not warn of an undocumented concept, or of such a class that has no members.
  if grep -rlPz --include='class*' --include='struct*' --include='concept*' \
    '\n {4}<briefdescription>\s*</briefdescription>' "$DOCS_WORK/xml"; then
    echo "These classes or concepts are not documented" >&2
    return 1
  fi
  echo "Open $DOCS_SITE/index.html"
}
