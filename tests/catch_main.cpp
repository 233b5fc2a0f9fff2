// Catch2 2.x has no library: one file must hold its implementation.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
