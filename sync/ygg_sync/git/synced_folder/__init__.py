"""A repository without git, in a folder that Dropbox, Syncthing or the like copies file by file.

A file's name follows from its content, and none is changed in place. A machine writes a bucket's
merged file, and then removes those that it wholly covers. So there are no locks, and a file that is
late, cut short or there twice is just another subset of the changes.
"""
