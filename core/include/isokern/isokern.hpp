// The whole public API of isokern.
#pragma once

#include <isokern/array.hpp>
#include <isokern/atomic.hpp>
#include <isokern/combiners.hpp>
#include <isokern/complex.hpp>
#include <isokern/control.hpp>
#include <isokern/device.hpp>
#include <isokern/error.hpp>
#include <isokern/graph.hpp>
#include <isokern/group.hpp>
#include <isokern/half.hpp>
#include <isokern/index.hpp>
#include <isokern/integer.hpp>
#include <isokern/launch.hpp>
#include <isokern/local.hpp>
#include <isokern/makers.hpp>
#include <isokern/math.hpp>
#include <isokern/operators.hpp>
#include <isokern/pinned.hpp>
#include <isokern/print.hpp>
#include <isokern/queue.hpp>
#include <isokern/random.hpp>
#include <isokern/shape.hpp>
#include <isokern/val.hpp>
