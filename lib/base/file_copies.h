/* For a process that outlives the files which it has read. */
#pragma once

/* From now on file_read maps no file that has a name, but copies it, so that what it gave stays as
 * it was when the file is overwritten or cut short. */
void file_copy_always(void);
