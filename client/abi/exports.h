/* Expands exports.def. The includer defines the rows that it cares about; the others vanish. A row
 * must use its name with # or ## only, because HIP's headers turn some names into macros. */
#ifndef VERSION
#define VERSION(node)
#endif
#ifndef CALL
#define CALL(name)
#endif
#ifndef VOID
#define VOID(name)
#endif
#ifndef VALUE
#define VALUE(name, ...)
#endif
#ifndef RTC
#define RTC(name)
#endif
#ifndef OWN
#define OWN(name)
#endif

#include "client/abi/exports.def"

#undef VERSION
#undef CALL
#undef VOID
#undef VALUE
#undef RTC
#undef OWN
