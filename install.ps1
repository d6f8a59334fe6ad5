<#
.SYNOPSIS
Installs Talos for one user, on Windows. It needs no administrator and no Python. See docs/install.md.
.PARAMETER Source
A clone, a wheel, or a git URL with an optional @REF. By default the clone that holds this script.
.PARAMETER Extras
Any of window, wallet, chat, voice and cloud, or all. Those installed before are kept.
.PARAMETER Python
A version or a path. By default a Python 3.11 to 3.13 that is here, else uv fetches one.
.PARAMETER NoSetup
Do not run `talos setup` afterwards.
.EXAMPLE
powershell -ExecutionPolicy Bypass -File install.ps1 -Extras window,wallet
#>
[CmdletBinding(PositionalBinding = $false)]
param([Parameter(Position = 0)][string]$Source, [string[]]$Extras = @(), [string]$Python, [switch]$NoSetup)

Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
$wayOut = 'Give a clone of Talos, its wheel or its git URL.'

function Stop-Install([string]$Message, [int]$Status = 1) {
    [Console]::Error.WriteLine("install.ps1: $Message")
    exit $Status
}

# A path or an address, so that uv cannot take it for a name. The package named talos is someone else's.
function Resolve-Source([string]$Given) {
    if (-not $Given) { Stop-Install $wayOut 2 }
    if ($Given -like '*.whl' -and $Given -notmatch '(^|[\\/])talos_agent-[^\\/]*$') {
        Stop-Install "$Given is not a wheel of Talos. $wayOut" 2
    }
    if ($Given -match '^https?://.*\.whl$') { return $Given }
    if ($Given -match '://|^git@.*:') {
        if (-not (Get-Command git -CommandType Application -ErrorAction Ignore)) {
            Stop-Install 'A git URL needs git. Install it, or give a wheel or a folder.' 2
        }
        if ($Given -notmatch '://') { $Given = $Given -replace '^([^:]*):', 'ssh://$1/' }
        return 'git+' + ($Given -replace '^git\+')
    }
    if (-not (Test-Path -LiteralPath $Given)) { Stop-Install "There is no $Given. $wayOut" 2 }
    # Windows PowerShell would let a backslash at the end escape the argument's closing quote.
    $path = (Resolve-Path -LiteralPath $Given).ProviderPath.TrimEnd('\')
    if ($path -notlike '*.whl') {
        $project = Join-Path $path 'pyproject.toml'
        if (-not (Test-Path -LiteralPath $project) -or (Get-Content -LiteralPath $project) -notcontains 'name = "talos-agent"') {
            Stop-Install "$Given is not a clone of Talos. $wayOut" 2
        }
    }
    return $path
}

function Find-Uv([string]$Place) {
    $folder = Join-Path $Place 'uv'
    $own = Join-Path $folder 'uv.exe'
    $found = Get-Command uv -CommandType Application -ErrorAction Ignore | Select-Object -First 1
    if ($found -and -not (Test-Path -LiteralPath $own)) { return $found.Source }
    # What our own uv fetches lies beside it, and goes with `talos uninstall`.
    if (-not $env:UV_PYTHON_INSTALL_DIR) { $env:UV_PYTHON_INSTALL_DIR = Join-Path $folder 'python' }
    if (-not $env:UV_CACHE_DIR) { $env:UV_CACHE_DIR = Join-Path $folder 'cache' }
    if (Test-Path -LiteralPath $own) { return $own }

    if (-not $env:TALOS_UV_INSTALLER) { $env:TALOS_UV_INSTALLER = 'https://astral.sh/uv/install.ps1' }
    [Console]::Error.WriteLine("Fetching uv, which installs Python and the libraries, with $env:TALOS_UV_INSTALLER")
    $env:UV_UNMANAGED_INSTALL = $folder
    $fetch = 'Invoke-RestMethod $env:TALOS_UV_INSTALLER -ErrorAction Stop | Invoke-Expression'
    & (Get-Process -Id $PID).Path -NoProfile -ExecutionPolicy Bypass -Command $fetch | Out-Null
    if (-not (Test-Path -LiteralPath $own)) {
        Stop-Install 'uv was not fetched. Check your connection, or put uv on your PATH, and run this again.'
    }
    return $own
}

if (-not $env:LOCALAPPDATA) { Stop-Install 'This is for Windows. On Linux and macOS, use install.sh.' 2 }
$Source = Resolve-Source $(if ($Source) { $Source } else { $PSScriptRoot })
$wanted = if ($Source -match '://') { "talos-agent @ $Source" } else { $Source }
if ($Python -match '[\\/]') { $Python = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Python) }
$place = Join-Path $env:LOCALAPPDATA 'talos-agent'
$copies = Join-Path $place 'copies'
try { $null = [IO.Directory]::CreateDirectory($copies) }
catch { Stop-Install "$place cannot be written. Mend that, and run this again." }

# Each install is a new copy, which counts only once it has its record. Until then the earlier one stays in use.
$copy = Join-Path $copies ([guid]::NewGuid().ToString('N').Substring(0, 8))
# A script shares its variables with the shell that calls it.
$before = @{}
foreach ($name in 'UV_PYTHON_INSTALL_DIR', 'UV_CACHE_DIR', 'UV_UNMANAGED_INSTALL', 'TALOS_UV_INSTALLER') {
    $before[$name] = [Environment]::GetEnvironmentVariable($name)
}
try {
    $uv = Find-Uv $place
    [Console]::Error.WriteLine('Installing Talos.')
    & $uv --directory $place venv --quiet --no-project --python $(if ($Python) { $Python } else { '>=3.11,<3.14' }) $copy
    if ($LASTEXITCODE) { Stop-Install 'uv has no Python for Talos. Mend what it reports above, or name one with -Python.' }
    & $uv --directory $place pip install --quiet --python $copy --no-deps --compile-bytecode --refresh-package talos-agent $wanted
    if ($LASTEXITCODE) { Stop-Install 'Talos was not installed. Mend what uv reports above, and run this again.' }

    $options = @("--uv=$uv", "--source=$Source", "--extras=$($Extras -join ',')", "--python=$Python")
    if (-not $NoSetup) { $options += '--setup' }
    $inside = 'Scripts/python.exe', 'bin/python' | ForEach-Object { Join-Path $copy $_ } | Where-Object { [IO.File]::Exists($_) }
    & $inside -I -m talos._cli.installing.finish @options
    exit $LASTEXITCODE
}
finally {
    if (-not (Test-Path -LiteralPath (Join-Path $copy 'install.json'))) {
        Remove-Item -LiteralPath $copy -Recurse -Force -ErrorAction Ignore
    }
    foreach ($name in $before.Keys) { Set-Item "Env:$name" $before[$name] }
}
