; The Windows installer, for Inno Setup 6. build.py defines Version and Folder.

[Setup]
AppId=talos-agent
AppName=Talos
AppVersion={#Version}
PrivilegesRequired=lowest
DefaultDirName={autopf}\Talos
; Updating and removing empty the folder `python` in it, so it must be our own.
DisableDirPage=yes
DisableProgramGroupPage=yes
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
SetupIconFile={#Folder}\Talos.ico
UninstallDisplayIcon={app}\Talos.ico
SolidCompression=yes
WizardStyle=modern

[InstallDelete]
Type: filesandordirs; Name: "{app}\python"

[Files]
Source: "{#Folder}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\Talos"; Filename: "{app}\python\pythonw.exe"; Parameters: "-I ""{app}\talos-window.pyw"""; IconFilename: "{app}\Talos.ico"

[Run]
Description: "Open Talos"; Filename: "{app}\python\pythonw.exe"; Parameters: "-I ""{app}\talos-window.pyw"""; Flags: postinstall nowait skipifsilent

[UninstallDelete]
Type: filesandordirs; Name: "{app}\python"
