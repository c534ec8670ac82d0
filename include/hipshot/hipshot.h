/* What hipshot adds to HIP. */

#ifndef HIPSHOT_HIPSHOT_H
#define HIPSHOT_HIPSHOT_H

#ifdef __cplusplus
extern "C" {
#endif

/* hipshot's version, as "MAJOR.MINOR.PATCH". Only hipshot exports this symbol, so a program can
 * look it up with dlsym to tell which runtime it has. */
const char* hipshotVersion(void); /* NOLINT(modernize-redundant-void-arg): this header is C. */

#ifdef __cplusplus
}
#endif

#endif
