/* The version of the UCC API that these headers describe. It is not Tutti's own version. */
#ifndef UCC_VERSION_H_
#define UCC_VERSION_H_

#define UCC_API_MAJOR      1
#define UCC_API_MINOR      8
#define UCC_VERSION_STRING "1.8.0"
#define UCC_GIT_REVISION   "tutti"

/* One number that orders versions: #if UCC_API_VERSION >= UCC_VERSION(1, 5) */
#define UCC_VERSION_MAJOR_SHIFT 24
#define UCC_VERSION_MINOR_SHIFT 16
#define UCC_VERSION(major, minor)                                                                  \
    (((major) << UCC_VERSION_MAJOR_SHIFT) | ((minor) << UCC_VERSION_MINOR_SHIFT))
#define UCC_API_VERSION UCC_VERSION(UCC_API_MAJOR, UCC_API_MINOR)

#endif
