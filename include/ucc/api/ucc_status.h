/* What calls return, and what a request reports. */
#ifndef UCC_STATUS_H_
#define UCC_STATUS_H_

#ifdef __cplusplus
#define BEGIN_C_DECLS extern "C" {
#define END_C_DECLS   }
#else
#define BEGIN_C_DECLS
#define END_C_DECLS
#endif

BEGIN_C_DECLS

/* Positive means unfinished and negative means failed. The log names the cause of a failure. */
typedef enum {
    UCC_OPERATION_INITIALIZED = 2, /* a request that has not been posted */
    UCC_INPROGRESS            = 1,
    UCC_OK                    = 0,
    UCC_ERR_NOT_SUPPORTED     = -1, /* well formed but not served: do it another way */
    UCC_ERR_NOT_IMPLEMENTED   = -2, /* a part of the API that has no code behind it */
    UCC_ERR_INVALID_PARAM     = -3, /* a bad argument or option, or ranks that disagree */
    UCC_ERR_NO_MEMORY         = -4,
    UCC_ERR_NO_RESOURCE       = -5, /* a limit other than memory was reached */
    UCC_ERR_NO_MESSAGE        = -6, /* a failure that no other code fits */
    UCC_ERR_NOT_FOUND         = -7, /* no such event, option or component */
    UCC_ERR_TIMED_OUT         = -8,
    UCC_ERR_IO_ERROR          = -9,  /* a peer died, or the team was aborted */
    UCC_ERR_LAST              = -100 /* below every code above */
} ucc_status_t;

/* A short description in static storage, for any value. */
const char *ucc_status_string(ucc_status_t status);

END_C_DECLS

#endif
